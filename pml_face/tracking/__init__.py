"""From frames to tracks: association, sampling, embedding in batches, and linking."""
