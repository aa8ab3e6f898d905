"""Every shell block in the manual and in /SKILL.md is run as written, or has a row in NOT_RUN.

A page's blocks share one shell, so they can pass ids on in variables. shell.py has the sample files. Synopses and
transcripts go in `text` and `console` blocks.
"""

import pytest

from tests.docs import pages
from tests.docs.shell import CommandFailed, ExampleSite, Shell
from tests.support import needs
from tests.support.gateway import Gateway
from tests.support.receiver import Tripwire

# A page and words from one of its blocks: the test that covers the block, or else why none can.
NOT_RUN = {
    ("README.md", "scripts/dev"): (
        "tests/cli/test_dev.py::test_the_main_job_runs_and_is_all_there_after_a_restart",
        "It runs the `capgate dev` that scripts/dev starts. scripts/test is what runs these tests.",
    ),
    ("docs/connect.md", "claude mcp add"): (
        "tests/docs/test_connect.py::test_the_one_line_for_claude_code_reaches_the_three_tools",
        "Another program's command. Its address and header are tried.",
    ),
    ("docs/operations.md", "export CAPGATE_DATABASE_URL"): (
        "tests/cli/test_services.py::test_the_production_processes_run_from_the_env_file_alone",
        "The hosts are the reader's own.",
    ),
    ("docs/deploying.md", "docker compose up"): (
        "tests/deploy/test_compose.py::test_each_process_gets_settings_that_load_and_the_vendors_keys",
        "It needs a Docker engine. The secrets and the compose file are checked without one.",
    ),
    ("docs/deploying.md", "helm upgrade"): (
        "tests/deploy/test_chart.py::test_each_process_gets_settings_that_load",
        "It needs a cluster. The chart is rendered with the page's own values.",
    ),
    ("docs/performance.md", "benchmarks.spine"): (
        "tests/test_benchmarks.py::test_the_spine_benchmark_runs_and_reports_each_figure",
        "It takes minutes at its full size.",
    ),
    ("docs/faults.md", "benchmarks.faults"): (
        "tests/faults/test_run.py::test_every_invariant_holds_and_the_checker_names_each_forgery",
        "It takes minutes at its full size.",
    ),
    ("docs/sdks.md", "scripts/sdks"): (
        "tests/sdks/test_generating.py::test_both_sdks_have_every_operation_and_schema_by_its_own_name",
        "It installs the generators, and writes into the checkout.",
    ),
}
# Words in a block, and the optional program that it then needs.
PROGRAMS = {"jq ": "jq", "screenshot": "chromium", "landing_page.py": "chromium"}


def runnable(page, markdown):
    left_out = [words for where, words in NOT_RUN if where == page]
    return [block for block in pages.blocks(markdown, *pages.SHELLS) if not any(w in block.text for w in left_out)]


@pytest.fixture(scope="module")
def sandbox(services, tmp_path_factory):
    """With the sample models, as `capgate dev` has them."""
    with Gateway(services, tmp_path_factory.mktemp("sandbox"), "", sandbox=True) as running:
        yield running
        assert "Traceback" not in running.logs()


@pytest.fixture
def shell(sandbox, tmp_path):
    with ExampleSite() as site:
        yield Shell(sandbox, site, tmp_path)


def run_page(shell, page, markdown):
    blocks = runnable(page, markdown)
    assert blocks
    for words, program in PROGRAMS.items():
        if any(words in block.text for block in blocks):
            needs.chromium() if program == "chromium" else needs.program(program)
    return shell.run(blocks)


@pytest.mark.parametrize("page", [page for page in pages.PAGES if runnable(page, pages.read(page))])
def test_the_commands_of_a_page_run_as_written(shell, page):
    run_page(shell, page, pages.read(page))


def test_the_commands_of_the_served_skill_run_as_written(shell):
    run_page(shell, "SKILL.md", shell.gateway.anonymous.get("/SKILL.md").raise_for_status().text)


@pytest.mark.parametrize("page", pages.PAGES)
def test_no_block_escapes_by_naming_no_language(page):
    assert not [block.line for block in pages.blocks(pages.read(page)) if not block.language]


@pytest.mark.parametrize(("page", "words"), NOT_RUN)
def test_what_is_not_run_is_one_block_and_names_a_test_that_exists(page, words):
    assert len([block for block in pages.blocks(pages.read(page), *pages.SHELLS) if words in block.text]) == 1
    test, _reason = NOT_RUN[page, words]
    if test:
        file, name = test.split("::")
        assert f"def {name}(" in pages.read(file)


def run_commands(shell, *commands):
    return run_page(shell, "made-up.md", "".join(f"```sh\n{command}\n```\n" for command in commands))


RUN = 'curl -s -H "Authorization: Bearer $CAPGATE_API_KEY" $CAPGATE_URL/v1/run'


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        ("false", "the shell exited with 1"),
        ("false | cat", "the shell exited with 1"),
        ("a-program-that-is-not-here up", "the shell exited with 127"),
        ('echo "$NEVER_SET"', "unbound variable"),
        ("curl -s $CAPGATE_URL/v1/jobs", "curl was answered 401"),
        (f"""echo "$({RUN}/drive.list -d '{{"input": {{"pth": "/"}}}}')" """, "curl was answered 422"),
        (f"""{RUN}/image.transform -d '{{"input": {{"image": "https://example.com/"}}}}'""", "image.transform failed"),
        (
            f"""{RUN}/video.generate -d '{{"input": {{"prompt": "Rain", "first_frame": "https://example.com/"}}}}'""",
            "video.generate failed",
        ),
        ("capgate no-such-command && echo done", "capgate exited with 2"),
    ],
)
def test_a_command_that_goes_wrong_fails_its_page(shell, command, fault):
    with pytest.raises(CommandFailed, match=fault):
        run_commands(shell, "true", command, "true")


def test_blocks_share_variables_and_example_com_is_on_loopback(shell):
    assert "It has some words in it." in run_commands(shell, "page=https://example.com/a", 'curl -s "$page"')


def test_no_other_host_is_contacted_however_it_is_named(shell):
    with Tripwire() as other:
        with pytest.raises(CommandFailed, match="nothing was run"):
            run_commands(shell, "touch ran", f"curl -m 5 {other.url}")
        assert not (shell.work / "ran").exists()
        with pytest.raises(CommandFailed, match="curl exited with 7"):
            run_commands(shell, f"curl -m 5 {other.url.removeprefix('http://')}")
        assert not other.tripped
