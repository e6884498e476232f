"""One or more vLLM servers. Weights reach them through a folder that they can read too."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import aiohttp
import httpx
from accelerate import PartialState
from accelerate.utils import broadcast_object_list

from explore_envs import InputError
from explore_rl.errors import RunError, SamplerError
from explore_rl.models.loading import Model, is_adapter
from explore_rl.recipe import Sampling
from explore_rl.sampling.sampler import Completion, Request, Sampler
from explore_rl.storage import Json, remove

HELP = "docs/training.md has the `vllm serve` line."
# Anything left out would be filled in from the model's own defaults, which truncate the distribution.
WHOLE_DISTRIBUTION = {"top_p": 1.0, "top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0}


def _headers() -> dict[str, str]:
    key = os.environ.get("VLLM_API_KEY")
    return {"Authorization": f"Bearer {key}"} if key else {}


class Server:
    """The control side of one server: what it serves, and giving it weights."""

    def __init__(self, url: str, timeout: float) -> None:
        self.url, self._timeout = url.removesuffix("/v1"), timeout
        try:
            served = self._call("GET", "/v1/models").json()["data"][0]
            self._config = self._call("GET", "/server_info?config_format=json").json()["vllm_config"]
        except httpx.HTTPError as error:
            raise InputError(f"No vLLM server fit for training at {self.url}: {error!r}. {HELP}") from None
        self.base_name: str = served["id"]
        self.source: str = served["root"]

    def check(self, source: str, max_context: int, lora_rank: int | None, trains_tied_head: bool) -> None:
        if trains_tied_head and self._config["parallel_config"]["worker_cls"].endswith("CPUWorker"):
            raise InputError("A vLLM server on a CPU cannot reload a tied output layer. Use LoRA, or backend: vllm.")
        model, lora = self._config["model_config"], self._config["lora_config"]
        needs = {
            f"the model {source}, not {self.source}": Path(self.source).name == Path(source).name,
            "--logprobs-mode processed_logprobs": model["logprobs_mode"] == "processed_logprobs",
            f"--max-model-len {max_context}": model["max_model_len"] >= max_context,
            "--enable-prefix-caching": self._config["cache_config"]["enable_prefix_caching"],
            "--data-parallel-size 1 (list several servers in sampler.url instead)": (
                self._config["parallel_config"]["data_parallel_size"] == 1
            ),
            f"--enable-lora and a --max-lora-rank of {lora_rank} or more": (
                lora_rank is None or (lora and lora["max_lora_rank"] >= lora_rank)
            ),
        }
        if unmet := [need for need, met in needs.items() if not met]:
            raise InputError(f"Restart the vLLM server at {self.url} with {'; '.join(unmet)}. {HELP}")

    def load(self, source: str | Path) -> None:
        """Serve an adapter under its folder's name, or whole weights in place of the base."""
        path, name = str(source), Path(source).name
        try:
            if not is_adapter(path):
                self._reload(path)
            elif name not in [served["id"] for served in self._call("GET", "/v1/models").json()["data"]]:
                self._call("POST", "/v1/load_lora_adapter", {"lora_name": name, "lora_path": path})
        except httpx.HTTPError as error:
            raise RunError(f"The vLLM server at {self.url} did not load {source}: {error!r}. {HELP}") from None

    def unload(self, folder: Path, for_good: bool) -> None:
        with suppress(httpx.HTTPError):  # a server that is gone holds nothing
            if is_adapter(str(folder)):
                self._call("POST", "/v1/unload_lora_adapter", {"lora_name": folder.name})
            elif for_good:
                self._reload(self.source)

    def wait_until_healthy(self) -> None:
        deadline = time.monotonic() + self._timeout
        while time.monotonic() < deadline:
            with suppress(httpx.HTTPError):
                self._call("GET", "/health")
                return
            time.sleep(0.5)
        raise RunError(f"The vLLM server at {self.url} has not answered for {self._timeout:g} s (sampler.timeout).")

    def _reload(self, source: str) -> None:
        self._call("POST", "/collective_rpc", {"method": "reload_weights", "kwargs": {"weights_path": source}})
        self._call("POST", "/reset_prefix_cache")

    def _call(self, method: str, path: str, body: Json | None = None) -> httpx.Response:
        response = httpx.request(method, self.url + path, json=body, headers=_headers(), timeout=self._timeout)
        return response.raise_for_status()


class VllmServerSampler(Sampler):
    def __init__(self, settings: Sampling, exchange: Path) -> None:
        self.concurrency = settings.concurrency or 256
        self._servers = [Server(url, settings.timeout) for url in settings.url]
        self._timeout, self._exchange = settings.timeout, exchange.resolve()
        self._published: Path | None = None
        self._adapter: str | None = None

    def restore_base(self) -> None:
        """A run that trained every weight and was killed has left its own in the servers."""
        state = PartialState()
        for server in self._servers if state.is_main_process else []:
            server.load(server.source)
        state.wait_for_everyone()

    def load_weights(self, model: Model) -> None:
        from explore_rl.models.weights import save_weights, trained_weights

        state = PartialState()
        # A name is never used twice, since vLLM's caches go by it.
        (name,) = broadcast_object_list([f"policy-{uuid4().hex}"])
        weights = trained_weights(model)
        if state.is_main_process:
            save_weights(model, weights, self._exchange / name)
            for server in self._servers:
                server.wait_until_healthy()
                server.load(self._exchange / name)
            self._withdraw(for_good=False)
        state.wait_for_everyone()
        self._published = self._exchange / name
        self._adapter = name if hasattr(model, "peft_config") else None

    def close(self) -> None:
        if PartialState().is_main_process:
            self._withdraw(for_good=True)
            remove(self._exchange)

    def _withdraw(self, for_good: bool) -> None:
        if self._published:
            for server in self._servers:
                server.unload(self._published, for_good)
            remove(self._published)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._recoveries: dict[Server, asyncio.Task[None]] = {}
        async with aiohttp.ClientSession(
            # A connection that the server has already timed out would look like a restart.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
            timeout=aiohttp.ClientTimeout(total=self._timeout),
            headers=_headers(),
        ) as self._session:
            yield

    async def sample(self, request: Request) -> Completion:
        server = self._servers[request.group % len(self._servers)]
        for _ in range(3):
            recovery = self._recoveries.get(server)
            if recovery:
                await recovery
            try:
                choice = await self._complete(server, request)
                return Completion(choice["token_ids"], choice["logprobs"]["token_logprobs"])
            except TimeoutError:
                raise RunError(f"The vLLM server at {server.url} hung for {self._timeout:g} s.") from None
            except aiohttp.ClientError as error:
                failure = f"{type(error).__name__} {getattr(error, 'status', '')}"
                if self._recoveries.get(server) is recovery:
                    self._recoveries[server] = asyncio.create_task(asyncio.to_thread(self._recover, server))
        raise SamplerError(f"The vLLM server at {server.url} keeps failing: {failure}")

    def _recover(self, server: Server) -> None:
        """A server that failed may have restarted with its first weights."""
        server.wait_until_healthy()
        if self._published:
            server.load(self._published)

    async def _complete(self, server: Server, request: Request) -> Any:
        body = {
            "model": self._adapter or server.base_name,
            "prompt": request.prompt,
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "stop_token_ids": list(request.stop_ids),
            "seed": request.seed,
            "logprobs": 0,
            "return_token_ids": True,
            "cache_salt": self._published.name if self._published else None,
            **WHOLE_DISTRIBUTION,
        }
        async with self._session.post(f"{server.url}/v1/completions", json=body, raise_for_status=True) as response:
            return (await response.json())["choices"][0]
