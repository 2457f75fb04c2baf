"""An archive as a file: transactions, migrations, its log and its copies."""
