"""Passes a test's `FaultPlan` to the game process, and decides when each of its faults fires."""

import pickle
import random
from collections import Counter

PLAN_FILE = "plan.pickle"


def write_plan(home, plan):
    """Atomically replace the plan of the installation in `home`."""
    # The nonce changes the file even if `plan` is unchanged, which resets the trigger counts.
    nonce = random.SystemRandom().random()
    temporary_path = home / "plan.tmp"
    temporary_path.write_bytes(pickle.dumps((plan, nonce)))
    temporary_path.replace(home / PLAN_FILE)


class FaultInjector:
    """Counts triggers and fires the faults of the current plan.

    `launch_faults` holds the faults of the "launch" trigger, which stay active until the plan
    is replaced.
    """

    def __init__(self, home, log):
        self.plan_path = home / PLAN_FILE
        self.log = log
        self.plan_bytes = None
        self.reload_plan()

    def reload_plan(self):
        """Load the plan file if the test has replaced it."""
        plan_bytes = self.plan_path.read_bytes()
        if plan_bytes != self.plan_bytes:
            self.plan_bytes = plan_bytes
            self.plan, _ = pickle.loads(plan_bytes)
            self.rng = random.Random(f"{self.plan.seed} {self.log.launch_number}")
            self.trigger_counts = Counter()
            self.launch_faults = self.fire_faults("launch")

    def fire_faults(self, trigger):
        """Count one occurrence of `trigger`, and return the faults that fire, by fault type."""
        self.trigger_counts[trigger] += 1
        occurrence = self.trigger_counts[trigger]
        fired_faults = {
            fault.fault_type: fault
            for fault in self.plan.faults
            if fault.effective_trigger == trigger
            and fault.is_scheduled(self.log.launch_number, occurrence)
            and self.rng.random() < fault.probability
        }
        for fault_type in fired_faults:
            self.log.record_event("fault", fault=fault_type, trigger=trigger, occurrence=occurrence)
        return fired_faults
