"""Reading and writing of XMP, in which photo managers keep names and dates."""
