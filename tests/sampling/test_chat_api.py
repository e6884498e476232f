"""Faults that an endpoint does not get over. test_vllm.py has those that it does, on a real server."""

import time

from tests.faulty_proxy import FaultyProxy, completion
from tests.support import free_port

EVAL = ("eval", "some-model", "--split=generated-test", "--limit=3", "--max-turns=2", "sampler.retries=1")


def test_an_episode_that_the_endpoint_keeps_failing_is_lost_and_is_no_failure(cli):
    prompts = []

    def fail_one_game(request):
        prompts.append(request["messages"][1])
        return (500, {}) if prompts[-1] == prompts[0] else (200, completion("Action: look"))

    with FaultyProxy(fail_one_game) as endpoint:
        result = cli(*EVAL, f"--base-url={endpoint.url}/v1")
    assert (result["episodes"], result["lost"], result["failed"]["episodes"]) == (2, 1, 2)


def test_a_refused_key_ends_the_command_and_is_not_shown(cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "s3cret")
    for status in (401, 400):
        with FaultyProxy(lambda _, status=status: (status, {"error": {"message": "s3cret is wrong"}})) as endpoint:
            message = cli.refusal(*EVAL, f"--base-url={endpoint.url}/v1")
        assert "refused" in message and "s3cret" not in message


def test_no_more_requests_run_at_once_than_asked(cli):
    running, peaks = set(), []

    def slowly(request):
        running.add(id(request))
        time.sleep(0.1)
        peaks.append(len(running))
        running.remove(id(request))
        return 200, completion("Action: look")

    with FaultyProxy(slowly) as endpoint:
        cli(*EVAL, f"--base-url={endpoint.url}/v1", "sampler.concurrency=2")
    assert max(peaks) == 2


def test_an_address_where_nothing_listens_is_named(cli):
    assert "Nothing answers" in cli.refusal(*EVAL, f"--base-url=http://127.0.0.1:{free_port()}/v1")
