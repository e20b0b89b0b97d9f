"""Giving each worker an XPU of its own, which is then the one that ``"xpu"`` names there."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

from array_api.extend import devices_of_kind

if TYPE_CHECKING:
    from distributed import Client, Nanny

_MASK = "ZE_AFFINITY_MASK"


def assign_xpus(client: Client, *, share: bool = False) -> dict[str, str]:
    """Assign each machine's XPUs to its workers, and restart them so each sees only its own.

    Call it before any work, as the restart drops what workers hold. A worker that dies comes back
    with the same XPU; workers that join later need another call.

    Parameters
    ----------
    client
        A ``distributed.Client`` whose workers run under nannies, as they do by default.
    share
        Whether workers may share XPUs where they outnumber them.

    Returns
    -------
    dict
        For each nanny's address, the ``ZE_AFFINITY_MASK`` of its worker.

    Examples
    --------
    >>> import xsparse.dask as xd
    >>> xd.assign_xpus(client)  # doctest: +SKIP
    {'tcp://127.0.0.1:40001': '0', 'tcp://127.0.0.1:40002': '1'}
    """
    workers = client.scheduler_info(n_workers=-1)["workers"]
    if bare := [address for address, worker in workers.items() if not worker["nanny"]]:
        raise ValueError(
            f"worker {bare[0]} has no nanny to restart it; start it with {_MASK} set instead"
        )
    # A nanny still sees every XPU after its worker is masked, so a second call starts afresh.
    offers = client.run(_visible_xpus, workers=list(workers), nanny=True)
    masks = choose_masks({at: (workers[at]["host"], offers[at]) for at in workers}, share)
    for address, mask in masks.items():
        client.run(_set_mask, mask, workers=[address], nanny=True)
    client.restart_workers(list(workers))
    return {workers[address]["nanny"]: mask for address, mask in masks.items()}


def choose_masks(offers: Mapping[str, tuple[str, list[str]]], share: bool) -> dict[str, str]:
    """Choose for each worker, given its host and the XPUs it may use, the least used of them."""
    users: dict[tuple[str, str], int] = defaultdict(int)
    masks = {}
    for worker, (host, cards) in sorted(offers.items(), key=lambda o: (len(o[1][1]), o[0])):
        taken, card = min((users[host, card], card) for card in cards)
        if taken and not share:
            raise ValueError(
                f"host {host} has more workers than XPUs, of which it offers {len(cards)}; start "
                "fewer workers, or pass share=True"
            )
        users[host, card] += 1
        masks[worker] = card
    return masks


def _visible_xpus() -> list[str]:
    count = len(devices_of_kind("xpu"))
    # A batch system may have masked the machine already, and a new mask replaces that one.
    allowed = os.environ.get(_MASK)
    return allowed.split(",") if allowed else list(map(str, range(count)))


def _set_mask(mask: str, dask_worker: Nanny) -> None:
    dask_worker.env[_MASK] = mask
