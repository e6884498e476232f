"""Real vLLM, in process and as a server. These skip where vLLM is not installed."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path

import httpx
import pytest
import torch
from transformers import GenerationConfig

from explore_rl.errors import RunError
from explore_rl.rollout.loop import play
from explore_rl.run_folder import RunFolder
from explore_rl.sampling.vllm_server import VllmServerSampler
from explore_rl.training.learner import load_trainable
from tests.faulty_proxy import FaultyProxy
from tests.processes import launch
from tests.reference import CPU, gap, jobs_of, play_step, policy_on, shake, small_recipe, stock_model
from tests.support import free_port, train, train_arguments

pytestmark = [pytest.mark.skipif(not find_spec("vllm"), reason="needs vLLM"), pytest.mark.xdist_group("vllm")]
AGREES, STALE = 0.001, 0.1
LARGE_UPDATES = ("steps=3", "optimizer.learning_rate=2e-3", "rollout.groups=3", "rollout.temperature=0.8")

# Every step plays the same prompts, so that a cache which outlived its weights would be hit.
REPEATING_RUN = """
import os, psutil
os.environ.pop("GLOO_SOCKET_IFNAME", None)
from explore_rl.cli import main
from explore_rl.training.schedule import Schedule
jobs = Schedule.jobs

def first_jobs(self, step):
    listening = {each.laddr.ip for each in psutil.Process().net_connections() if each.status == "LISTEN"}
    assert listening <= {"127.0.0.1", "::1"}, listening
    return jobs(self, 1)

Schedule.jobs = first_jobs
main()
"""


@pytest.fixture(scope="module")
def model(warm, tmp_path_factory):
    """Like Qwen's, its defaults truncate the distribution, which must never reach training."""
    folder = shutil.copytree(warm, tmp_path_factory.mktemp("vllm") / "model")
    GenerationConfig(do_sample=True, top_k=2, top_p=0.5, repetition_penalty=1.3).save_pretrained(folder)
    return str(folder)


class Server:
    def __init__(self, model):
        self.model, self.port = model, free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        flags = f"--host 127.0.0.1 --port {self.port} --max-model-len 2048 --logprobs-mode processed_logprobs"
        flags += " --enable-lora --max-lora-rank 8 --dtype float32 --enforce-eager --max-num-batched-tokens 2048"
        flags += " --gpu-memory-utilization 0.3" if torch.cuda.is_available() else ""
        environment = os.environ | {"VLLM_SERVER_DEV_MODE": "1", "VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1"}
        command = [Path(sys.executable).with_name("vllm"), "serve", self.model, *flags.split()]
        self.process = subprocess.Popen(command, env=environment, start_new_session=True)

    def wait(self):
        for _ in range(600):
            assert self.process.poll() is None, "the server died"
            with suppress(httpx.HTTPError):
                httpx.get(f"{self.url}/health").raise_for_status()
                return
            time.sleep(1)
        raise TimeoutError

    def send(self, number):
        os.killpg(self.process.pid, number)

    def kill(self):
        self.send(signal.SIGKILL)
        self.process.wait()


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    folder = shutil.copytree(model, tmp_path_factory.mktemp("untied") / "model")
    untied = stock_model(model)
    untied.config.tie_word_embeddings = False
    untied.lm_head.weight = torch.nn.Parameter(untied.lm_head.weight.clone())
    untied.save_pretrained(folder)
    server = Server(str(folder))
    server.start()
    try:
        server.wait()
        yield server
    finally:
        server.kill()


def on_server(server, *overrides):
    return small_recipe(server.model, f"sampler={{url: '{server.url}'}}", *overrides)


def assert_sampler_followed(run):
    rows = run.metrics()
    assert [row["sampler_gap"] < AGREES for row in rows] == [True] * 3
    first_weights = play_step(small_recipe(run.path / "checkpoint-0"))
    assert gap(stock_model(run.path / "checkpoint-3"), first_weights) > STALE


def test_in_process_sampler_follows_large_updates(model, tmp_path):
    arguments = train_arguments(model, tmp_path, "sampler.backend=vllm", *LARGE_UPDATES)
    printed = subprocess.run([sys.executable, "-c", REPEATING_RUN, *arguments, "--json"], stdout=subprocess.PIPE)
    assert printed.returncode == 0 and printed.stdout.startswith(b"{") and printed.stdout.count(b"\n") == 1
    assert_sampler_followed(RunFolder(tmp_path))


def test_server_follows_large_updates_and_is_left_as_it_was(server, tmp_path):
    assert_sampler_followed(train(server.model, tmp_path, f"sampler={{url: '{server.url}'}}", *LARGE_UPDATES))
    recipe = on_server(server)
    sampler = VllmServerSampler(recipe.sampler, tmp_path / "exchange")
    assert gap(stock_model(server.model), play_step(recipe, policy_on(sampler, recipe))) < AGREES


def test_weights_that_a_killed_run_left_in_the_server_are_not_sampled(server, tmp_path):
    recipe = on_server(server)
    shake(killed := load_trainable(recipe, server.model, CPU))
    VllmServerSampler(recipe.sampler, tmp_path / "exchange").load_weights(killed)
    run = train(server.model, tmp_path / "run", f"sampler={{url: '{server.url}'}}", "lora={rank: 8}", "steps=1")
    assert run.metrics()[0]["sampler_gap"] < AGREES


def test_a_group_stays_on_one_of_several_servers(server, tmp_path):
    recipe, asked = on_server(server), set()
    sampler = VllmServerSampler(recipe.sampler.model_copy(update={"url": [server.url] * 2}), tmp_path)
    complete = sampler._complete
    sampler._complete = lambda to, request: asked.add((request.group, id(to))) or complete(to, request)
    play_step(recipe, policy_on(sampler, recipe))
    assert len(asked) == len({to for _, to in asked}) == recipe.rollout.groups


@pytest.mark.exhaustive
@pytest.mark.parametrize("config", ["ddp", "fsdp2"])
def test_each_of_two_ranks_keeps_its_own_engine_current(model, tmp_path, config):
    arguments = train_arguments(model, tmp_path, "sampler.backend=vllm", *LARGE_UPDATES)
    assert launch(config, arguments, "--num_processes=2", f"--main_process_port={free_port()}").wait(600) == 0
    assert_sampler_followed(RunFolder(tmp_path))


@pytest.mark.parametrize("lora", ["{rank: 8}", "null"])
def test_server_serves_nothing_stale_for_the_same_prompts(server, tmp_path, lora):
    recipe = on_server(server, f"lora={lora}")
    trained = load_trainable(recipe, server.model, CPU)
    with closing(VllmServerSampler(recipe.sampler, tmp_path / "exchange")) as sampler:
        policy = policy_on(sampler, recipe)
        for _ in range(2):
            stale = play_step(recipe, policy)
            shake(trained, 0.05)
            sampler.load_weights(trained)
            assert gap(trained, play_step(recipe, policy)) < AGREES and gap(trained, stale) > STALE
    assert len(httpx.get(f"{server.url}/v1/models").json()["data"]) == 1


@pytest.mark.parametrize(
    "change, remedy",
    [("lora={rank: 16}", "--max-lora-rank of 16"), ("rollout.max_context=4096", "--max-model-len 4096")],
)
def test_an_unfit_server_is_refused_with_the_flag_it_needs(server, tmp_path, cli, change, remedy):
    arguments = train_arguments(server.model, tmp_path / "run", f"sampler={{url: '{server.url}'}}", change)
    assert remedy in cli.refusal(*arguments)
    assert not (tmp_path / "run").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="only vLLM's CPU kernels keep a stale copy")
def test_a_cpu_server_is_refused_a_tied_model_that_it_would_serve_stale(server, model, tmp_path, cli):
    arguments = train_arguments(model, tmp_path / "run", f"sampler={{url: '{server.url}'}}")
    assert "tied output layer" in cli.refusal(*arguments)


def test_eval_through_the_chat_api_survives_faults(server, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "s3cret")
    common = ["eval", server.model, "--split=generated-test", "--mode=explore-then-act", "--limit=3", "--budget=3"]
    common += ["--max-turns=2", "--temperature=0", "rollout.max_summary_tokens=8", "rollout.max_reply_tokens=10"]
    common += ["rollout.thought=false", "sampler.concurrency=3"]
    calm = cli(*common, f"--base-url={server.url}/v1")
    with FaultyProxy(server.url, ["429", "500", "timeout", "empty", "no choices"]) as proxy:
        stormy = cli(*common, f"--base-url={proxy.url}/v1", "sampler.timeout=5", f"--out={tmp_path / 'out'}")
    assert proxy.all_faults_served and proxy.keys == {"Bearer s3cret"}
    assert (stormy["episodes"], stormy["lost"]) == (3, 0)
    assert stormy["metrics"] == calm["metrics"] and calm["metrics"]["ecc"]["mean"] > 0
    assert not any(b"s3cret" in path.read_bytes() for path in (tmp_path / "out").iterdir())


def test_a_chat_apis_full_context_is_an_ending(server, cli):
    arguments = ["eval", server.model, "--split=generated-test", "--limit=2", f"--base-url={server.url}/v1"]
    result = cli(*arguments, "--max-turns=200", "rollout.max_reply_tokens=1500", "rollout.max_context=9999")
    assert (result["lost"], result["metrics"]["context_full"]["mean"]) == (0, 1)


def test_a_server_that_hangs_ends_the_run_with_the_cause(server, tmp_path):
    recipe = on_server(server, "sampler.timeout=2")
    policy = policy_on(VllmServerSampler(recipe.sampler, tmp_path), recipe)
    server.send(signal.SIGSTOP)
    try:
        with pytest.raises(RunError, match="hung for 2 s"):
            play_step(recipe, policy)
    finally:
        server.send(signal.SIGCONT)


def test_a_restarted_server_gets_the_current_weights_before_it_is_used(server, tmp_path):
    recipe, turns = on_server(server), iter(range(1000))
    trained = load_trainable(recipe, server.model, CPU)
    shake(trained)

    def restart_midway():
        if next(turns) == 12:
            server.kill()
            server.start()

    with closing(VllmServerSampler(recipe.sampler, tmp_path / "exchange")) as sampler:
        sampler.load_weights(trained)
        trajectories = play(policy_on(sampler, recipe), jobs_of(recipe), on_turn=restart_midway)
    assert next(turns) > 12 and not any(each.lost for each in trajectories)
    assert gap(trained, trajectories) < AGREES and gap(stock_model(server.model), trajectories) > STALE
