"""What must be true once the faults are over, judged by what the submitters sent and were told."""

from collections import Counter


def findings(site, submitters, proxy):
    accepted = set()
    for submitter in submitters:
        yield from submitter.complaints
        yield from _batches(submitter, accepted)
        yield from _usage(submitter)
    for key in sorted(proxy.acknowledged):
        if int(key.partition("-")[0]) not in accepted:
            yield f"The result of attempt {key} was acknowledged, and is not its job's result."
    for request, times in proxy.server_errors.items():
        yield f"{request} was answered with status 500, {times} time(s)."
    if (verified := site.manage("verify", "--read-files", check=False)).returncode:
        yield f"verify says: {verified.stdout}{verified.stderr}"


def _batches(submitter, accepted):
    batches = {batch.id: batch for batch in submitter.client.batches()}
    for pk in batches.keys() - submitter.orders.keys():
        yield f"{batches[pk].name}: batch {pk} exists, but nobody was told of it."
    for pk, order in submitter.orders.items():
        if pk not in batches or batches[pk].name != order.name:
            yield f"{order.name}: batch {pk} was acknowledged, and is gone."
        elif not batches[pk].ok:
            batch = batches[pk]
            yield f"{order.name}: batch {pk} is {batch.state} with {batch.counts}. {batch.reason}"
        else:
            yield from _results(batches[pk], order, accepted)


def _results(batch, order, accepted):
    results = list(batch.as_completed())
    if Counter(result.name for result in results) != Counter(list(order.outputs)):
        yield f"{order.name}: its results do not list each job once."
    for result in results:
        attempts = batch.job(result.name)["attempts"]
        winners = [attempt["id"] for attempt in attempts if attempt["state"] == "accepted"]
        accepted.update(winners)
        if len(winners) != 1:
            yield f"{order.name}: job {result.name} has {len(winners)} accepted results."
        expected = order.outputs.get(result.name), order.logs.get(result.name)
        if (result.read("stamped"), result.stdout) != expected:
            yield f"{order.name}: job {result.name} has the wrong bytes."


def _usage(submitter):
    account = submitter.client.me()
    due = sum(order.bytes for order in submitter.orders.values())
    if account["used_bytes"] != due:
        yield f"{submitter.name} is charged {account['used_bytes']:,} bytes for {due:,}."
    for item in account["usage"]:
        if item["kind"] == "upload" and item["bytes"]:
            yield f"{submitter.name} is left with an upload that holds {item['bytes']:,} bytes."
