from robosim.api.signals import on_stop as on_stop

INTERRUPTED = 130  # the exit status after Ctrl-C
