"""Where gilscope cannot work, it exits 1 with one line that names the cause and the remedy."""

import re

import pytest

WITHOUT_BTF = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && "$@"', "-"]


@pytest.fixture
def target(spawn):
    return ["-p", spawn("cat").pid]


@pytest.mark.guests("5.10")
@pytest.mark.parametrize("command", ["hist", "record -o -"])
def test_kernel_too_old(gilscope, target, command):
    complaint = gilscope.refusal(*command.split(), *target)
    assert re.search("kernel|Linux", complaint) and "6.1" in complaint


@pytest.mark.guests("lockdown", "lockdown-6.12")
def test_lockdown(gilscope, target):
    assert "lockdown" in gilscope.refusal(*target)


def test_no_btf(gilscope, target):
    assert "CONFIG_DEBUG_INFO_BTF" in gilscope.refusal(*target, under=WITHOUT_BTF)


def test_kernel_thread(gilscope):
    assert "kernel thread" in gilscope.refusal("-p", 2)
