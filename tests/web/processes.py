"""Finds the processes behind a page. A fork is not its launcher's child, so the process tree does not show them."""

from urllib.parse import urlsplit

import psutil


def serving(url):
    """The process that listens at this URL."""
    port = urlsplit(url).port
    [pid] = {each.pid for each in psutil.net_connections("tcp4") if each.status == "LISTEN" and each.laddr.port == port}
    return psutil.Process(pid)


def have_ended(*processes):
    try:
        return all(each.status() == psutil.STATUS_ZOMBIE for each in processes if each.is_running())
    except psutil.NoSuchProcess:
        return have_ended(*processes)
