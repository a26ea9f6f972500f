"""What a pad means, as plain data. Nothing here imports a framework."""
