"""The simulated vendors, failing by chance. A seed decides, so that several clients can meet the same luck.

with UnreliableVendors() as vendors, vendors.failing(0.05, seed=1) as faults:
    script = faults.script("chain 7")
"""

import random
from collections import Counter
from contextlib import ExitStack, contextmanager

from tests.support.loopback import after_working, hang_up, reply
from tests.support.refusing import RefusingServer
from tests.support.vendors import MEDIA_VENDORS, Vendors

# None of these does the work, so none is billed.
ERRORS = {str(status): reply(status, {"detail": "A simulated fault."}) for status in (429, 500, 503)}
# A poll or a download can also break off. A submit that does so is unanswered, which is another matter.
READ_FAULTS = ERRORS | {"broken connection": hang_up}
# The vendor takes the work and bills it, and the caller never hears.
LOST_ANSWERS = [after_working(fault) for fault in (hang_up, reply(502), reply(504))]
UNANSWERED = "unanswered"
REFUSED_PART = 0.2
"""Of all failures."""


class UnreliableVendors(Vendors):
    def __init__(self):
        super().__init__(RefusingServer)

    @contextmanager
    def failing(self, share, *, seed, unanswered=0):
        """`share` of the media vendors' calls fail. Besides, `unanswered` of the submits that they take get no answer.

        A connection is refused before it says whose it is, so refusals go by the clock and not by the script.
        """
        with ExitStack() as stack:
            for name in MEDIA_VENDORS:
                stack.enter_context(getattr(self, name).refusing(share * REFUSED_PART, f"{seed} {name}"))
            yield Faults(self, share * (1 - REFUSED_PART), unanswered, seed)


class Faults:
    def __init__(self, vendors, share, unanswered, seed):
        self._vendors, self._share, self._unanswered, self._seed = vendors, share, unanswered, seed

    def script(self, name):
        """The nth call at a vendor's stage fares alike in all scripts of this name and seed, however they interleave.

        Its `faults` counts those dealt, by stage and kind.
        """
        script = self._vendors.script()
        script.faults = Counter()
        for vendor in MEDIA_VENDORS:
            for stage in ("submit", "status", "result", "download"):
                script.always(vendor, stage, self._by_chance(script, stage, f"{self._seed} {name} {vendor} {stage}"))
        return script

    def _by_chance(self, script, stage, seed):
        faults, calls = ERRORS if stage == "submit" else READ_FAULTS, 0

        async def fault(request, usual):
            nonlocal calls
            calls += 1
            chance = random.Random(f"{seed} {calls}")
            if chance.random() < self._share:
                kind = chance.choice(list(faults))
                script.faults[stage, kind] += 1
                response = await faults[kind](request, usual)
            elif stage == "submit" and chance.random() < self._unanswered:
                script.faults[stage, UNANSWERED] += 1
                response = await chance.choice(LOST_ANSWERS)(request, usual)
            else:
                response = await usual()
            response.force_close()  # so that every call connects, and can be refused
            return response

        return fault
