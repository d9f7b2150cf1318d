"""`scan --publish`: makes the cluster's reports say what the scan found."""

from collections import Counter
from collections.abc import Awaitable, Iterator

from webhook.cli.failures import Failure, explain
from webhook.cli.scan.report_types import APIS, MANAGED_BY, SOURCE, ReportApi
from webhook.cli.scan.reports import DRAFT_NAME, INCOMPLETE, NOT_SCANNED, identity_of, reports_of, results_of
from webhook.cli.scan.sweep import Scan
from webhook.cli.session import Session
from webhook.kube import urls
from webhook.kube.client import MERGE_PATCH, ApiError, Object
from webhook.kube.discovery import ApiResource

MANAGER = "fieldguard-reports"


def not_scanned(session: Session) -> list[str]:
    return sorted([*(each.name for each in session.unlisted), *session.discovery.unavailable])


class Publisher:
    def __init__(self, session: Session, namespace: str) -> None:
        """`namespace` is empty for all."""
        self._session = session
        self._namespace = namespace
        self._stored: dict[str, Object] = {}
        """Our reports in either API, by path."""
        self._done: Counter[str] = Counter()
        self._refusals: dict[str, ApiError] = {}
        """By namespace."""

    async def prepare(self, asked: ReportApi | None) -> ReportApi:
        """Reads the stored reports. Returns the API to write, which by default is the first that is installed."""
        served = [api for api in APIS.values() if await self._read(api)]
        wanted = [asked] if asked else list(APIS.values())
        if chosen := next((api for api in wanted if api in served), None):
            return chosen
        names = " or ".join(f"{api.group}/{api.version}" for api in wanted)
        raise Failure(f"the cluster has no CRDs for the reports of {names}: install them first")

    async def publish(self, api: ReportApi, scan: Scan) -> str:
        """Returns a line that says what it did."""
        unseen = [] if self._namespace else not_scanned(self._session)
        wanted = reports_of(api, self._results(scan), self._passes(scan), unseen)
        reports = {api.path_of(each): each for each in wanted}
        for path, report in reports.items():
            if path in self._stored and _content(self._stored[path]) == _content(report):
                self._done["unchanged"] += 1
            else:
                await self._write("written", report, self._store(path, report))
        for path, report in self._stored.items():
            # Its results may have been meant to move into a report that was refused.
            if path not in reports and report["metadata"].get("namespace", "") not in self._refusals:
                await self._write("removed", report, self._session.client.send("DELETE", path))
        line = "Reports: " + ", ".join(f"{self._done[word]} {word}" for word in ("written", "unchanged", "removed"))
        if self._refusals:
            places = ", ".join(name or "the cluster scope" for name in self._refusals)
            raise Failure(f"{line}; refused in {places}: {explain(next(iter(self._refusals.values())))}")
        return f"{line}."

    async def _store(self, path: str, report: Object) -> Object:
        """Kyverno's reports-server cannot create by server-side apply, so this is a plain create or a merge patch."""
        client, params = self._session.client, {"fieldManager": MANAGER}
        if path not in self._stored:
            try:
                return await client.send("POST", path.rpartition("/")[0], report, params=params)
            except ApiError as error:
                if error.code != 409:
                    raise
        annotations = {NOT_SCANNED: report["metadata"].get("annotations", {}).get(NOT_SCANNED)}
        patch = report | {"metadata": report["metadata"] | {"annotations": annotations}}
        return await client.send("PATCH", path, patch, params=params, content_type=MERGE_PATCH)

    async def _read(self, api: ReportApi) -> bool:
        """False if its CRDs are not installed."""
        listing = await self._session.client.find(urls.group_path(api.group, api.version)) or {}
        served = {each["name"] for each in listing.get("resources") or ()}
        plurals = [api.plural(True)] if self._namespace else [api.plural(True), api.plural(False)]
        for plural in served.intersection(plurals):
            path = urls.resource_path(api.group, api.version, plural, self._namespace)
            async for report in self._session.client.pages(path, {"labelSelector": f"{MANAGED_BY}={SOURCE}"}):
                # Some versions of reports-server ignore the selector, and another tool's report must not be removed.
                if (report["metadata"].get("labels") or {}).get(MANAGED_BY) == SOURCE:
                    self._stored[api.path_of(report)] = report
        return served.issuperset(plurals)

    def _results(self, scan: Scan) -> list[Object]:
        """A result keeps the time at which it was first found. One that the scan could not look at again stays."""
        earlier = {identity_of(result): result for result in self._stored_results()}
        found = {identity_of(result): result for result in results_of(scan, self._session.client.clock.now())}
        for key in found.keys() & earlier.keys():
            found[key]["timestamp"] = earlier[key]["timestamp"]
        rules = {rule.name for rule in scan.rules}
        kept = {
            key: _without_handover(result)
            for key, result in earlier.items()
            if result["policy"] in rules and self._is_unseen(scan, result)
        }
        return list((kept | found).values())

    def _is_unseen(self, scan: Scan, result: Object) -> bool:
        [about] = result["resources"]
        # An account that never may read an object's parent must still be able to remove what it found itself.
        knows_less = about.get("uid") in scan.unsure and INCOMPLETE not in (result.get("properties") or {})
        return scan.has_failed_lookups or knows_less or self._was_not_listed(about)

    def _passes(self, scan: Scan) -> Counter[str]:
        """After a failure that may have hidden objects, no count falls, and so no report goes."""
        failed = [
            each for each, error in self._session.unlisted.items() if error.code != 403 or _is_usually_listed(each)
        ]
        if not scan.rules or not (failed or scan.has_failed_lookups):
            return scan.passed
        stored: Counter[str] = Counter()
        for report in self._live_reports():
            stored[report["metadata"].get("namespace", "")] += (report.get("summary") or {}).get("pass", 0)
        return stored | scan.passed

    def _live_reports(self) -> list[Object]:
        return [each for each in self._stored.values() if not each["metadata"]["name"].startswith(DRAFT_NAME)]

    def _stored_results(self) -> Iterator[Object]:
        """Leaves out those that someone has edited out of shape, or into another namespace."""
        for report in self._live_reports():
            for result in report.get("results") or ():
                about: list[Object] = result.get("resources") or []
                if (
                    result.keys() >= {"policy", "rule", "result", "message", "timestamp"}
                    and len(about) == 1
                    and about[0].keys() >= {"apiVersion", "kind", "name"}
                    and about[0].get("namespace") == report["metadata"].get("namespace")
                ):
                    yield result

    def _was_not_listed(self, about: Object) -> bool:
        group = about["apiVersion"].rpartition("/")[0]
        return about["apiVersion"] in self._session.discovery.unavailable or any(
            (each.group, each.kind) == (group, about["kind"]) for each in self._session.unlisted
        )

    async def _write(self, word: str, report: Object, request: Awaitable[Object]) -> None:
        namespace = report["metadata"].get("namespace", "")
        try:
            await request
        except ApiError as error:
            is_ending = any(each.get("reason") == "NamespaceTerminating" for each in error.details.get("causes") or ())
            is_gone = error.code == 404 and (word == "removed" or error.details.get("kind") == "namespaces")
            if not is_ending and not is_gone:
                self._refusals.setdefault(namespace, error)
        else:
            self._done[word] += 1


def _is_usually_listed(resource: ApiResource) -> bool:
    """The shipped role may list these, so an account that may not sees less than the one that usually publishes."""
    return resource.group in ("", "apps", "batch") and resource.name != "secrets"


def _without_handover(result: Object) -> Object:
    """Version 0.1 stored a `fix` with `--to`, after which the deployer's next apply could delete the field."""
    properties = result.get("properties") or {}
    if " --to " not in properties.get("fix", ""):
        return result
    return result | {"properties": {key: value for key, value in properties.items() if key != "fix"}}


def _content(report: Object) -> tuple[object, ...]:
    return (
        report.get("summary"),
        report.get("results") or [],
        report["metadata"].get("annotations", {}).get(NOT_SCANNED),
    )
