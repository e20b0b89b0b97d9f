"""The built-in backends. They are loaded through entry points, on first use of their device."""
