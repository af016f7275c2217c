"""What the controller and a host agree on: calls, folders and programs. Travels to hosts."""
