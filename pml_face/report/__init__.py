"""Writers of HTML reports, CSV files, subtitles, edit lists and annotated video.

Each module imports its own libraries.
"""
