"""The Array API standard's namespace, routed to whichever backend holds the operands."""
