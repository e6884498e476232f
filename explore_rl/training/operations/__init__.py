"""What a run needs around its steps: checks, ranks, saving and resuming, and logging. None of it alters learning."""
