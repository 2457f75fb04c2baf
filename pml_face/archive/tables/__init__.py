"""What an archive stores: its schema, and a module for each kind of row."""
