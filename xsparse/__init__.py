"""xsparse."""
