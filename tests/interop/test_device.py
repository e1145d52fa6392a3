"""`run --device`, through a stand-in for adb. heavy/test_device_over_ssh.py has a real sshd."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from devices import LIBRARY, SIX, built_runner, hurry, install_adb, living, run_here, script, wait_until
from running import cases
from stand_in_compiler import StandIn

from harness.boards.remote import connection, dispatch
from harness.boards.remote.address import parse_address
from harness.boards.remote.toolchain import runner_built_for
from harness.boards.remote.workspace import DeviceFacts
from harness.cases.depth import most_informative_first
from harness.cli import main
from harness.runner.known import failures
from harness.runner.reference_kernels import ReferenceKernels

ODD = """it's a "$(touch injected)" `folder` $HOME"""
CULPRIT = SIX[3]
LEFT_OUT = "BATCH_NORM-float32-custom-training-large_mean"  # under bf16
PASSED = dict.fromkeys(SIX, "pass")
SMALL = "--batch-size=0.05"  # two of those cases
# For the script around the runner. Its parent is the shell that records its exit status.
HELPERS = f"""
has() {{ grep -q "^case $1 " ../batch/manifest.txt; }}
once() {{ mkdir "$home/once" 2>/dev/null; }}
run() {{ "$real" --library {shlex.quote(str(LIBRARY))} "$@"; }}
stop_in() {{ sed -i "/^case $1\\$/q" ../batch/outputs/log.txt; }}
reboot() {{ kill -9 $PPID $$; }}
sed -n 's/^case \\([^ ]*\\).*/\\1/p' ../batch/manifest.txt | xargs >>"$home/batches"
"""


class Phone:
    def __init__(self, home, adb, capsys):
        self.home, self.adb, self.folder, self._capsys = home, adb, home / ODD, capsys
        self.flags = [f"--device=adb://PHONE 1{self.folder}", "--runner", f"{ODD} runner"]
        self.behave('run "$@"')

    def behave(self, text):
        names = f"home={shlex.quote(str(self.home))} real={shlex.quote(str(built_runner()))}"
        script(self.home / f"{ODD} runner", f"{names}\n{HELPERS}\n{text}")

    def run(self, *flags, **keywords):
        return run_here(self._capsys, *self.flags, *flags, **keywords)

    def batches(self):
        """Returns those that the runner has got since the last call."""
        lines = (self.home / "batches").read_text().splitlines()
        (self.home / "batches").unlink()
        return [line.split() for line in lines]

    def is_clean(self):
        return not [*self.folder.iterdir(), *(self.home / "cache/tflite-harness/devices").iterdir()]


@pytest.fixture
def phone(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(failures, "named_cases", list)  # listing every case takes seconds
    # It would start a process for each run with a failure. The test over ssh has it.
    monkeypatch.setattr(ReferenceKernels, "with_opinion", lambda self, result, prepared: result)
    monkeypatch.setattr(dispatch, "RETRY_SECONDS", 0.02)
    return Phone(tmp_path, install_adb(tmp_path / "adb", monkeypatch), capsys)


def test_batches_are_small_and_nothing_is_left(phone):
    (phone.home / f"{ODD} data/inner").mkdir(parents=True)
    (phone.home / f"{ODD} data/inner/file").write_bytes(bytes(range(256)))
    phone.behave('ls ../batch/cases | wc -l >>"$home/held"; cp *data/inner/file "$home/sent"; run "$@"')
    done = phone.run(SMALL, f"--runner-option=name={ODD}", f"--send={ODD} data")
    assert (done.status, done.verdicts, done.document["complete"]) == (0, PASSED, True), done.err
    assert {result["backend"] for result in done.results.values()} == {ODD}
    assert phone.batches() == [SIX[:2], SIX[2:4], SIX[4:5], SIX[5:]]
    assert (phone.home / "held").read_text().split() == ["2", "2", "1", "1"]
    assert (phone.home / "sent").read_bytes() == bytes(range(256))
    assert phone.is_clean()
    assert not list(phone.home.rglob("injected"))


def test_a_failure_with_its_files_and_its_rerun_line(phone, capsys):
    two = ["EXP-float32-nan", "EXP-float32-values"]
    done = phone.run("--backend=xnnpack", "--junit-xml=new/junit.xml", "--html=page.html", cases=two)
    assert (done.status, done.verdicts) == (1, {two[0]: "fail", two[1]: "pass"})
    assert re.search(r"^Xnnpack +standard +1 +1 +0$", done.out, re.MULTILINE)
    (suite,) = ElementTree.parse("new/junit.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["2", "1", "0"]
    assert suite[0].get("name") == "test_operator[Xnnpack-EXP-float32-nan]"
    assert "--device" in Path("page.html").read_text()

    (line,) = re.findall("^rerun: tflite-harness (.*)", done.out, re.MULTILINE)
    assert line in suite[0].find("failure").text
    assert main(shlex.split(line)) == 1
    assert f"rerun: tflite-harness {line}\n" in capsys.readouterr().out

    Path("known.toml").write_text('[[known]]\ncases = ["EXP-float32-nan"]\nreason = "NaN gives 0"\n')
    done = phone.run("--backend=xnnpack", "--known-failures=known.toml", cases=two)
    assert (done.status, done.verdicts[two[0]]) == (0, "known")


def test_a_support_file_keeps_cases_from_the_device_and_a_refusal_inside_it_fails(phone):
    inside, declined, outside = SIX[0], "NEG-int32-values", "ABS-float32-values"
    Path("npu.toml").write_text('backends = ["Xnnpack"]\n[[supported]]\nops = ["NEG"]\n')
    done = phone.run("--backend=Xnnpack", "--support=npu.toml", cases=[inside, declined, outside])
    assert done.verdicts == {inside: "pass", declined: "declined", outside: "out_of_scope"}, done.err
    sent = [case.name for case in most_informative_first([*cases(inside), *cases(declined)])]
    assert (done.status, phone.batches()) == (1, [sent])
    assert f"--support npu.toml --case {declined}\n" in done.out
    done = phone.run("--support=npu.toml", cases=[inside])
    assert (done.status, done.verdicts, "npu.toml is for Xnnpack" in done.err) == (2, {}, True)
    assert phone.run("--dtype=float32", "--write-support=new.toml").status == 0
    assert "NEG" in Path("new.toml").read_text()


def test_outputs_are_held_to_the_bit(phone):
    done = phone.run("--bit-exact", cases=[name := "FULLY_CONNECTED-qint8-per_tensor-ties"])
    assert (done.status, done.results[name]["exactness"]) == (1, "differs")  # the kernel is in fixed point
    assert "--bit-exact --profile" in done.out


def test_a_compilers_verdicts_need_no_device(phone):
    """The compiler makes no model for the second batch, and only one for the first."""
    compiler = StandIn(phone.home)
    for name, then in zip(SIX, ["exit 1", None, "kill -ABRT $$", "exit 1"], strict=False):
        compiler.on_case(*cases(name), then=then or "true")
    done = phone.run(SMALL, f"--compile={compiler.command}", cases=SIX[:4])
    verdicts = dict(zip(SIX, ["error", "unsupported", "crash", "error"], strict=False))
    assert (done.status, done.verdicts, done.document["complete"]) == (1, verdicts, True), done.err
    assert [name for batch in phone.batches() for name in batch] == [SIX[1]]


def test_a_case_that_is_left_out_needs_no_device(phone):
    done = phone.run("--profile=bf16", cases=[LEFT_OUT, SIX[0]])
    assert (done.status, done.verdicts) == (0, {LEFT_OUT: "left_out", SIX[0]: "pass"})
    assert phone.batches() == [SIX[:1]]


@pytest.mark.parametrize(
    ("going_down", "message"),
    [
        (f"stop_in {CULPRIT}; reboot", "the device or the runner went down during this case, twice"),
        ('rm -rf "${PWD%/*}"; reboot', "the device or the runner went down during this case, twice"),
        (f"stop_in {CULPRIT}; kill -SEGV $$", "the runner ended with status 139 during this case, twice"),
    ],
    ids=["reboot", "reboot that empties the folder", "the runner itself crashes"],
)
def test_only_the_case_that_takes_the_device_down_is_blamed(phone, going_down, message):
    phone.behave(f'run "$@"; if has {CULPRIT}; then {going_down}; fi')
    done = phone.run()
    assert (done.status, done.verdicts) == (1, PASSED | {CULPRIT: "crash"}), done.err
    assert done.results[CULPRIT]["message"].startswith(message)
    assert [CULPRIT] in phone.batches()
    assert phone.is_clean()


def test_one_power_cut_is_nobodys_fault(phone):
    cut = f"stop_in {CULPRIT}; : >../batch/outputs/{SIX[1]}.0.0.bin; rm ./*; reboot"
    phone.behave(f'run "$@"; if once; then {cut}; fi')
    done = phone.run()
    assert (done.status, done.verdicts) == (0, PASSED), done.err
    assert f"went down during {CULPRIT}, which gets another try" in done.err
    assert phone.batches() == [SIX, [SIX[1]], [CULPRIT], SIX[4:]]


def test_a_runner_that_hangs_is_killed_with_its_children(phone, monkeypatch):
    hurry(monkeypatch, dispatch, phone.home / "pids")
    hang = 'sleep 600 & echo $! >>"$home/pids"; wait'
    phone.behave(f'run "$@"; if has {CULPRIT}; then stop_in {CULPRIT}; {hang}; fi')
    done = phone.run()
    assert (done.status, done.verdicts) == (1, PASSED | {CULPRIT: "timeout"}), done.err
    assert living(phone.home / "pids") == [False, False]


def test_outputs_that_never_come_are_not_a_pass(phone):
    phone.behave(f'run "$@"; rm -f ../batch/outputs/{CULPRIT}.*')
    done = phone.run("--junit-xml=junit.xml")
    assert (done.status, done.document["complete"], done.results[CULPRIT]["missing"]) == (2, False, True)
    assert phone.batches() == [SIX, [CULPRIT]]
    assert ElementTree.parse("junit.xml").getroot()[0].get("errors") == "1"


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        ('run --kernels none "$@"', "status 2: runner: --kernels none: choose optimized"),
        ("kill -SEGV $$", "the runner ended with status 139"),
        ("exit 0", "it wrote no outputs/log.txt"),
        ('run "$@"; sed -i "s/^export .*/export 0/" ../batch/outputs/log.txt', "outputs of another export"),
        ("reboot", "no log has come back"),
    ],
)
def test_a_runner_that_does_not_work_blames_no_case(phone, behaviour, cause):
    phone.behave(behaviour)
    done = phone.run(cases=SIX[:1])
    assert (done.status, done.out, done.verdicts) == (2, "", {})
    assert cause in done.err.splitlines()[-1]
    assert not list(phone.folder.iterdir())


def unplugged_at_the_culprit(phone, *flags):
    phone.behave(f'run "$@"; if has {CULPRIT} && once; then : >{phone.adb}/phones; fi')
    done = phone.run(SMALL, "--reconnect=0.05", *flags)
    assert (done.status, done.document["complete"], list(done.verdicts)) == (2, False, sorted(SIX[:2]))
    assert done.out.splitlines()[-1].endswith("adb: device 'PHONE 1' not found")
    assert phone.batches() == [SIX[:2], SIX[2:4]]
    (phone.adb / "phones").write_text("PHONE 1\n")


def test_a_run_carries_on_with_the_batch_that_the_device_holds(phone):
    unplugged_at_the_culprit(phone)
    (journal,) = phone.home.rglob("journal.jsonl")
    journal.write_bytes(journal.read_bytes() + b'{"results": [{"ca')  # as after a kill
    done = phone.run()
    assert (done.status, done.verdicts) == (0, PASSED)
    assert "carrying on after 2 of 6 cases" in done.err
    assert phone.batches() == [SIX[4:]]
    assert phone.is_clean()


@pytest.mark.parametrize("change", ["--restart", "--runner-option=threads=2", "library"])
def test_results_of_another_setup_are_not_taken_up(phone, change):
    Path("libmine.so").write_text("old")
    unplugged_at_the_culprit(phone, "--send=libmine.so")
    if change == "library":
        Path("libmine.so").write_text("new")
    done = phone.run("--send=libmine.so", *([] if change == "library" else [change]))
    assert (done.status, phone.batches()) == (0, [SIX])
    assert ("the file libmine.so has changed" in done.err) == (change == "library")
    assert not list(phone.folder.iterdir())


def test_a_runner_that_reports_another_backend_stops_the_run(phone):
    phone.behave(f'if has {CULPRIT}; then run --threads 2 "$@"; else run "$@"; fi')
    done = phone.run(SMALL)
    assert (done.status, list(done.verdicts)) == (2, sorted(SIX[:2]))
    assert "the runner now reports the options" in done.out


def test_another_phone_on_the_cable_stops_the_run(phone):
    other = phone.home / "other"
    other.mkdir()
    script(other / "getprop", "echo OTHER")
    swap = f"STAND_IN_ADB_PATH={other}:$PATH; mkdir {other}/swapped 2>/dev/null && exit 255"
    phone.behave(f"""run "$@"; echo '{swap}' >{phone.adb}/hook""")
    done = phone.run()
    assert (done.status, done.verdicts) == (2, {})
    assert "a device with another name answers now" in done.err


def test_a_connection_that_falls_silent_is_made_again(phone, monkeypatch):
    hurry(monkeypatch, connection, pids := phone.home / "pids")
    silence = f"if [ -e {phone.home}/batches -a ! -e {pids} ]; then echo $$ >{pids}; exec sleep 600; fi"
    (phone.adb / "hook").write_text(silence)
    done = phone.run()
    assert (done.status, done.verdicts, phone.batches(), living(pids)) == (0, PASSED, [SIX], [False])
    assert "no answer for 60 s" in done.err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_after_a_signal_no_case_that_had_ended_runs_again(phone, number):
    phone.behave(f"""
        run "$@"
        once || exit 0
        cp ../batch/outputs/log.txt "$home"; stop_in {CULPRIT}; : >"$home/waits"
        until [ -e "$home/go" ]; do sleep 0.05; done
        cp "$home/log.txt" ../batch/outputs
    """)
    command = [sys.executable, "-m", "harness", "run", *phone.flags, *(f"--case={name}" for name in SIX)]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as first:
        try:
            wait_until(lambda: (phone.home / "waits").exists() or first.poll() is not None)
            assert "already under way" in phone.run().err
            first.send_signal(number)
            out, _ = first.communicate(timeout=120)
        finally:
            (phone.home / "go").touch()
    if number == signal.SIGINT:
        assert (first.returncode, list(phone.folder.iterdir())) == (2, [])
        assert "stopped after 3 of 6 cases; the same command carries on" in out
    done = phone.run()
    assert (done.status, done.verdicts) == (0, PASSED)
    assert phone.batches() == ([SIX, SIX[3:]] if number == signal.SIGINT else [SIX])
    assert phone.is_clean()


def test_a_small_disk(phone, monkeypatch):
    def with_kilobytes(free):
        script(phone.adb / "df", f"echo Filesystem; echo /dev/block 9999 9 {free} 1% /data")
        return phone.run(cases=[*SIX, "NEG-float32-shape_70001"])

    monkeypatch.setenv("STAND_IN_ADB_PATH", os.environ["PATH"])
    done = with_kilobytes(110)
    assert (done.status, done.verdicts) == (2, PASSED | {"NEG-float32-shape_70001": "error"})
    assert "MB on the device, which has 0.1 MB free" in done.out
    assert max(map(len, phone.batches())) == 2
    assert "has no room for the runner" in with_kilobytes(0).err


@pytest.mark.parametrize(
    ("phones", "device", "cause"),
    [
        ("", "adb://", "cannot reach adb://.*: adb: no devices/emulators found"),
        ("A\nB\n", "adb://", "more than one device/emulator; name one"),
        ("A\n", "adb://10.0.0.1:5555", "device '10.0.0.1:5555' not found"),
        ("A\n", "adb://A/dev/null", "cannot use .*Not a directory"),
    ],
)
def test_a_device_that_cannot_be_used(phone, phones, device, cause):
    (phone.adb / "phones").write_text(phones)
    done = phone.run(f"--device={device}{phone.home}")
    assert (done.status, done.out) == (2, "")
    assert re.fullmatch(f"tflite-harness: .*{cause}.*\n", done.err)


def test_a_phone_gets_neither_our_library_nor_our_build(phone, monkeypatch, capsys):
    script(phone.adb / "getprop", "echo maker/phone:14")
    monkeypatch.setenv("STAND_IN_ADB_PATH", os.environ["PATH"])
    for name in [name for name in os.environ if name.startswith("ANDROID")]:
        monkeypatch.delenv(name)
    assert "for Android on" in (line := run_here(capsys, phone.flags[0]).err)
    assert "pass --send PATH/libLiteRt.so" in line
    assert "ANDROID_NDK_HOME" in run_here(capsys, phone.flags[0], f"--send={LIBRARY}").err


@pytest.mark.parametrize(
    ("android", "machine", "compiler"),
    [
        ("maker/phone:14", "aarch64", "toolchains/llvm/prebuilt/host/bin/aarch64-linux-android26-clang"),
        ("maker/phone:14", "armv8l", "toolchains/llvm/prebuilt/host/bin/armv7a-linux-androideabi26-clang"),
        ("", "armv7l", "adb/arm-linux-gnueabihf-gcc"),
        ("", "s390x", "adb/s390x-linux-gnu-gcc"),
    ],
)
def test_the_runner_is_built_once_by_the_devices_compiler(phone, monkeypatch, android, machine, compiler):
    monkeypatch.setenv("ANDROID_NDK_HOME", str(phone.home))
    Path(compiler).parent.mkdir(parents=True, exist_ok=True)
    script(Path(compiler), 'while [ "$1" != -o ]; do shift; done; echo "$0" | tee -a built >"$2"')
    device = DeviceFacts("/", machine, "Linux", "board", android, None)
    assert [runner_built_for(device).read_text() for _ in range(2)] == [f"{phone.home / compiler}\n"] * 2
    assert Path("built").read_text().count("\n") == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--device=ssh://-oProxyCommand=x", "cannot start with '-'"),
        ("--device=ssh://me@-x", "cannot start with '-'"),
        ("--device=adb://-H", "cannot start with '-'"),
        ("--device=ssh://a;b", "--device is ssh://"),
        ("--device=ssh://board:99999", "--device is ssh://"),
        ("--device=ssh://", "--device is ssh://"),
        ("--device=board", "--device is ssh://"),
        ("--device=", "--device is ssh://"),
        ("--ssh-option=Port=1", "need --device ssh://"),
        ("--send=absent", "cannot send .*absent: No such file"),
        ("--send=/dev/null", "not a plain file"),
        ("--send=adb --send=adb/adb", "would have the same name"),
        ("--runner=adb", "is a folder"),
        ("--runner-option=threads", "KEY=VALUE"),
        ("--runner-option=timeout=1", "use --timeout"),
        ("--batch-size=0", "megabytes above 0"),
        ("--backend=CpuAcc", "LiteRtCpu, LiteRtRef or Xnnpack"),
        ("--backend-option=threads=2", "use --runner-option"),
        ("--delegate-option=a=b", "needs --delegate"),
        ("--interpreter=TensorFlow", "unknown interpreter for a device"),
        ("--in-process", "does not go with --device"),
        ("-n2", "give each a --shard"),
    ],
)
def test_a_slip_gets_one_line_before_any_connection(phone, flags, cause):
    script(phone.adb / "ssh", f"touch {phone.home}/connected")
    (phone.adb / "hook").write_text(f"touch {phone.home}/connected")
    done = phone.run(*flags.split())
    assert (done.status, done.out, Path("connected").exists()) == (2, "", False)
    assert re.fullmatch(f"tflite-harness: .*{cause}.*\n", done.err)


def test_the_flags_of_a_device_need_one(capsys):
    assert main(["run", "--send=libLiteRt.so"]) == 2
    assert capsys.readouterr().err == "tflite-harness: --send needs --device TARGET\n"


@pytest.mark.parametrize(
    ("text", "last_words", "folder"),
    [
        ("adb", "adb shell -T", "/data/local/tmp"),
        ("adb://emulator-5554/data/x", "adb -s emulator-5554 shell -T", "/data/x"),
        ("ssh://board", "-- board", ""),
        ("ssh://me@[::1]:2222/~/a b", "-l me -p 2222 -- ::1", "./a b"),
    ],
)
def test_addresses(phone, text, last_words, folder):
    script(phone.adb / "ssh", "exit 255")
    address = parse_address(text)
    assert (" ".join(address.client).endswith(last_words), address.folder) == (True, folder)
