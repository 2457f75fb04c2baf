"""Turning frames into face tracks: association, sampling, batched embedding and linking."""
