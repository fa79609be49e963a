import os
import threading

from a2atap.ui.terminal.nonblocking_stderr import NonBlockingStderr


def test_lines_wait_for_a_reader_and_past_a_limit_are_counted(monkeypatch):
    writer, line, read = NonBlockingStderr(), "é" * 99 + "\n", []
    source, sink = os.pipe()
    with os.fdopen(source, encoding="utf-8") as reader:
        with os.fdopen(sink, "w", encoding="utf-8") as stderr:
            monkeypatch.setattr("sys.stderr", stderr)
            for _ in range(20_000):
                writer.write(line, may_drop=True)
            (thread := threading.Thread(target=read.extend, args=(reader,))).start()
            writer.timeout = None
            writer.write("the end\n")
        thread.join()
    *shown, gap, last = read
    assert set(shown) == {line} and 10_000 < len(shown) < 20_000 and last == "the end\n"
    assert f"{20_000 - len(shown):,} lines were left out" in gap
