"""Writing files safely, knowing them by their content, and reading the tables that users type."""
