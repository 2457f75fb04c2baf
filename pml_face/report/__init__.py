"""HTML reports, CSV files, subtitles and annotated video. Each module loads its own libraries."""
