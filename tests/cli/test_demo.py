from tests.cli.commands import Dev
from tests.support.console import Console, words_of
from tests.support.vendors import openai


def test_the_demo_runs_real_jobs_once_leaves_one_approval_and_spends_at_no_vendor(tmp_path, vendors):
    (config := tmp_path / "capgate.toml").write_text(
        f"""
        providers.lab = {{ kind = "openai", base_url = "{vendors.openai.url}/v1", api_key_env = "LAB_KEY" }}
        models = [{{ name = "writer", like = "gpt-6-luna-answer", provider = "lab" }}]
        """
    )
    environment = {"CAPGATE_CONFIG": str(config), "LAB_KEY": openai.KEY}
    with Dev(tmp_path, "--demo", environment=environment) as dev:
        jobs = dev.agent.all("/v1/jobs")
        assert {job["provider"] for job in jobs} == {"sandbox", None}
        unusual = [(job["capability"], job["status"]) for job in jobs if job["status"] != "succeeded"]
        assert unusual == [("page.deploy", "awaiting_approval"), ("drive.read", "failed")]
        (run,) = (job for job in jobs if job["capability"] == "workflow.run")
        assert {job["step"] for job in jobs if job["parent_id"] == run["id"]} == {"poster", "badge", "flyer", "send"}
        assert f"{dev.env['CAPGATE_URL']}/console" in dev.output
        assert "1 job waits for your decision" in words_of(Console(dev.env["CAPGATE_URL"], dev.owner.key).page(""))
    with Dev(tmp_path, "--demo", environment=environment) as dev:
        assert len(dev.agent.all("/v1/jobs")) == len(jobs)
