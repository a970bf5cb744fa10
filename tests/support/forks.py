"""Starts mitmdump from a process that has done its imports, which take longer than most tests."""

import multiprocessing
import os
import subprocess
import sys

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "mitmproxy.tools.main", "mitmproxy.tools.dump", "websearch.proxy"])


def _run_mitmdump(command, variables, folder, lifeline, log_name):
    from mitmproxy.tools.main import mitmdump

    os.environ.clear()
    os.environ.update(variables)
    os.chdir(folder)
    os.dup2(lifeline.fileno(), 0)
    with open(log_name, "ab") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
            stream.reconfigure(encoding="utf-8", line_buffering=bool(variables["PYTHONUNBUFFERED"]))
    sys.argv = command
    sys.exit(mitmdump())


class ForkedMitmdump:
    """Stands in for `subprocess.Popen`, as far as `Mitm` uses that."""

    def __init__(self, command, *, env, cwd, stdin, stdout, stderr):
        assert stdin == subprocess.PIPE and stdout is stderr
        lifeline, self.stdin = _FORKS.Pipe(duplex=False)
        self._command = [str(word) for word in command]
        self._process = _FORKS.Process(target=_run_mitmdump, args=(self._command, env, cwd, lifeline, stdout.name))
        self._process.daemon = True
        self._process.start()
        lifeline.close()
        self.pid, self.terminate, self.kill = self._process.pid, self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self._command, timeout)
        return self.poll()
