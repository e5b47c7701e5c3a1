"""What operating an installation needs: start-up checks, migrations, health, metrics, pruning and moving."""
