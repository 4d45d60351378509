"""Which hop suits a model, and what to tell the user about its reuse."""

from helia_aot.transforms.reuse.plan import ReusePlan

_TRIAL_HOPS_PER_WINDOW = 5  # Where a hop saves nothing, one with this much overlap is tried too.


def best_hop(plan: ReusePlan) -> int:
    """Of the hops near the plan's own, the nearest that reuses the most layers."""
    longest = max(plan.hop, plan.window.length // 2)
    tried = {plan.hop: plan}
    trial = max(plan.window.length // _TRIAL_HOPS_PER_WINDOW, 1)
    pending = [plan] if plan.pays else [plan, plan.at(trial)]
    while pending:
        current = pending.pop()
        tried[current.hop] = current
        stride = current.wanted_stride
        below = current.hop // stride * stride
        nearby = (hop for hop in (below, below + stride) if stride > 1 and 0 < hop <= longest)
        pending += [plan.at(hop) for hop in nearby if hop not in tried]
    return max(
        tried,
        key=lambda hop: (len(tried[hop].layers) * tried[hop].pays, -abs(hop - plan.hop), -hop),
    )


def describe_reuse(plan: ReusePlan) -> str:
    """One line for a report: what is reused, or why not, and which hop would do better."""
    if plan.pays:
        count = len(plan.layers)
        text = f"{count} layer{'s' * (count > 1)}, leaving about {plan.work_left:.0%} of the work"
        text += f"; {plan.obstacle}" if plan.obstacle else ""
    elif plan.layers:
        text = f"none: it would save too little, since {plan.obstacle or 'the layers are small'}"
    else:
        text = f"none: {plan.obstacle or 'the model has no layers'}"
    better = plan.at(best_hop(plan))
    if better.hop == plan.hop:
        return text
    return f"{text}. A hop of {better.hop} would leave about {better.work_left:.0%}"
