"""Recording a program: the launcher, which runs beside it, and the hook, which runs inside it."""
