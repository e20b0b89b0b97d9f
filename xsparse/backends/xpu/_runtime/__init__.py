"""What launches stand on: discovery, the queue, the pool, the modules and the launch plans."""
