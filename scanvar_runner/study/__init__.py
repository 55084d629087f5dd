"""What a command asks for, and what a task must provide to answer it."""
