"""Each module is the command of its name, with `add_arguments(parser)` and `run(arguments, console)`."""
