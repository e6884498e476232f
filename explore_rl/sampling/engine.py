"""Drives an in-process engine one forward pass at a time, between the episodes' own turns."""

import asyncio
from abc import abstractmethod
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from explore_rl.sampling.sampler import Completion, Request, Sampler


class EngineSampler(Sampler):
    _waiting: dict[int, asyncio.Future[Completion]]

    @abstractmethod
    def _submit(self, request: Request) -> None: ...

    @abstractmethod
    def _step(self) -> Iterable[tuple[int, Completion]]:
        """Run one forward pass, and give the episodes whose replies it finished."""

    @abstractmethod
    def _rest(self) -> None:
        """Drop unfinished requests and free memory."""

    def _ready(self) -> bool:
        return bool(self._waiting)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._waiting = {}
        self._changed = asyncio.Event()
        driver = asyncio.create_task(self._drive())
        try:
            yield
        finally:
            driver.cancel()
            self._rest()

    async def sample(self, request: Request) -> Completion:
        self._submit(request)
        self._waiting[request.episode] = asyncio.get_running_loop().create_future()
        self._changed.set()
        return await self._waiting[request.episode]

    async def _drive(self) -> None:
        while True:
            while not self._ready():
                self._changed.clear()
                await self._changed.wait()
            try:
                for episode, completion in self._step():
                    self._waiting.pop(episode).set_result(completion)
            except Exception as error:
                for reply in self._waiting.values():
                    if not reply.done():
                        reply.set_exception(error)
                return
            await asyncio.sleep(0)
