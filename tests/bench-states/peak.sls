# Notes the runner's peak memory.
peak:
  cmd.run: [name: grep VmHWM /proc/$PPID/status >/run/peak, order: last]
