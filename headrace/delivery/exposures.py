"""The deliver step: publishes each exposure's file when it has changed."""

import time
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from headrace.build.store import BuildStore
from headrace.dbt.graph import Graph, ModelNode
from headrace.dbt.meta import DeliveryConfig, get_file_format
from headrace.delivery.files import publish_file, write_model
from headrace.delivery.store import Delivery, DeliveryStatus, DeliveryStore
from headrace.delivery.templates import render_announcement
from headrace.project import Project
from headrace.summary import SAMPLE_LABEL, Summary, shorten_path
from loaders.config.environment import get_variable
from loaders.digest import compute_checksum, compute_digest
from loaders.errors import HeadraceError, format_error
from loaders.formatting import format_count
from loaders.state.lease import Lease
from loaders.state.load import HAS_RAW_ROWS
from loaders.urls import is_bucket
from loaders.warehouses.records import get_utc_now


@dataclass
class DeliverStep:
    project: Project
    graph: Graph
    builds: BuildStore
    store: DeliveryStore
    lease: Lease
    summary: Summary

    def __post_init__(self) -> None:
        self.ledger = self.builds.ledger
        self._has_written = False

    def deliver_pipelines(self, pipelines: list[str], redeliver: bool) -> None:
        target = self.project.target
        for name, node in self.graph.deliveries.items():
            model = self.graph.models[node.model_id]
            if set(model.pipelines) & set(pipelines) and all(
                self.builds.is_current(pipeline, self.graph) for pipeline in model.pipelines
            ):
                # Recorded apart, so that the recipients still get it if this target later delivers.
                record_name = name if target.is_delivery_target else f"{name}@{target.name}"
                try:
                    self._deliver_exposure(record_name, node.config, model, redeliver)
                except (HeadraceError, OSError) as error:
                    text = f"{name} was not delivered: {format_error(error)}"
                    self.summary.record_failure(model.pipelines[:1], text)
        if self._has_written and not target.is_delivery_target:
            self.summary.record_note(
                "note",
                f"Nothing was sent, since the delivery target is {target.delivery_target_name}. "
                f"To deliver from {target.name}, set HEADRACE_DELIVERY_TARGET={target.name}.",
            )

    def _deliver_exposure(
        self, name: str, config: DeliveryConfig, model: ModelNode, redeliver: bool
    ) -> None:
        last = self.store.get_last(name, DeliveryStatus.EMAILING, DeliveryStatus.DELIVERED)
        unfinished = self.store.get_last(name, DeliveryStatus.PUBLISHING)
        loads = self.ledger.get_pipeline_summary(*model.pipelines)
        if self.project.get_sources(*model.pipelines) and not (
            loads.active_load_count or last or unfinished
        ):
            return
        is_sample = loads.has_samples if loads.active_load_count else bool(last and last.is_sample)
        directory = self._get_output_directory(config, is_sample)
        input_digest = compute_digest(
            self.builds.get_published_ids(model.pipelines), config, directory
        )
        if last and last.input_digest == input_digest and not (unfinished or redeliver):
            return

        started_at, file = time.perf_counter(), self.project.temp_directory / "delivery"
        delivery = self._write_file(name, config, model, file)
        delivery.input_digest, delivery.is_sample = input_digest, is_sample
        self.lease.verify()
        is_same = last and (last.checksum, last.is_sample) == (delivery.checksum, is_sample)
        if (
            last
            and is_same
            and not unfinished
            and last.location == _render_location(directory, config, last)
        ):
            if redeliver:
                _publish_with_label(last, last, file, directory)
                self._report_delivery(last, time.perf_counter() - started_at)
            last.input_digest = input_digest
            self.store.save_deliveries(last)
            return

        if unfinished and unfinished.checksum == delivery.checksum:
            delivery.delivery_id = unfinished.delivery_id
            delivery.created_at = unfinished.created_at
        elif unfinished:
            unfinished.status = DeliveryStatus.ABANDONED
            self.store.save_deliveries(unfinished)
        delivery.location = _render_location(directory, config, delivery)
        self.store.save_deliveries(delivery)
        try:
            has_recipients = config.recipients_env or config.recipients
            if (
                has_recipients
                and self.project.target.is_delivery_target
                and not (is_sample or is_same)
            ):
                delivery.email_text = self._archive_and_announce(
                    config, model, delivery, last, file
                )
            _publish_with_label(delivery, last, file, directory)
        except HeadraceError as error:
            delivery.error = str(error)
            self.store.save_deliveries(delivery)
            raise
        delivery.status = (
            DeliveryStatus.EMAILING if delivery.email_text else DeliveryStatus.DELIVERED
        )
        delivery.seconds = time.perf_counter() - started_at
        self.store.save_deliveries(delivery)
        self._report_delivery(delivery, delivery.seconds)

    def _report_delivery(self, delivery: Delivery, seconds: float) -> None:
        rows = format_count(delivery.row_count or 0, "row")
        text = f"{shorten_path(str(delivery.location))}: {rows}"
        verb = "delivered" if self.project.target.is_delivery_target else "wrote"
        self.summary.record_action(verb, text + SAMPLE_LABEL * delivery.is_sample, seconds)
        self._has_written = True

    def _get_output_directory(self, config: DeliveryConfig, is_sample: bool) -> str:
        """Samples go only to a local outbox."""
        outbox = self.project.outbox
        if is_sample and is_bucket(outbox):
            outbox = str(self.project.data_directory / "outbox")
        if is_sample or not self.project.target.is_delivery_target:
            return self.project.separate_by_target(outbox)
        destination = get_variable(config.destination_env) or config.destination
        return self.project.resolve_location(destination) if destination else outbox

    def _write_file(
        self, name: str, config: DeliveryConfig, model: ModelNode, file: Path
    ) -> Delivery:
        file_format = config.format or get_file_format(config.file_name)
        row_count = write_model(
            self.ledger.warehouse, model, file, file_format, config.columns, config.order_by
        )
        sources = self.ledger.get_pipeline_summary(*model.pipelines).sources
        return Delivery(
            name=name,
            pipeline=model.pipelines[0],
            checksum=compute_checksum(file),
            row_count=row_count,
            last_load_changed_at=max((s.last_changed_at for s in sources), default=get_utc_now()),
        )

    def _archive_and_announce(
        self,
        config: DeliveryConfig,
        model: ModelNode,
        delivery: Delivery,
        last: Delivery | None,
        file: Path,
    ) -> str:
        """Return the email's text."""
        archived = delivery.get_archive_location(self.project.outbox)
        publish_file(file, archived, delivery.name, last.location if last else None)

        warehouse, totals = self.ledger.warehouse, {}
        if columns := list(map(warehouse.quote_identifier, config.totals)):
            sums = ", ".join(f"sum({column}) as {column}" for column in columns)
            (totals,) = warehouse.fetch_rows(
                f"select {sums} from {warehouse.qualify_path(model.path)}"
            )
        since = last.last_load_changed_at if last else None
        is_own = " or ".join(f"starts_with(source, '{name}.')" for name in model.pipelines)
        is_recent = f"changed_at > timestamp '{since}'" if since else "true"
        changed = self.ledger.fetch_loads(
            f"({is_own}) and {is_recent} and {HAS_RAW_ROWS} and not is_sample "
            f"and revision <= {self.ledger.get_pipeline_summary(*model.pipelines).revision}"
        )
        return render_announcement(
            delivery,
            archived,
            {name: Decimal(str(total or 0)) for name, total in totals.items()},
            added=[load for load in changed if load.is_active],
            removed=[x for x in changed if not x.is_active and since and x.loaded_at <= since],
            refused=[
                load
                for load in self.ledger.open_refusals
                if load.pipeline in model.pipelines
                and (
                    load.is_in_inbox or not (load.is_sample or (since and load.changed_at <= since))
                )
            ],
            report_url=f"{self.project.report_directory.as_uri()}/index.html#{delivery.pipeline}",
        )


def _publish_with_label(
    delivery: Delivery, last: Delivery | None, file: Path, directory: str
) -> None:
    """A sample file has a label beside it for as long as it is there."""
    location, label_name = str(delivery.location), f"SAMPLE_{delivery.name}.txt"
    if delivery.is_sample:
        Path(directory).mkdir(parents=True, exist_ok=True)
        text = f"{Path(location).name} is made from made-up sample data.\n"
        Path(directory, label_name).write_text(text, encoding="utf-8")
    publish_file(file, location, delivery.name, last.location if last else None)
    if last and last.is_sample and last.location:
        if last.location != location:
            Path(last.location).unlink(missing_ok=True)
        if not delivery.is_sample:
            Path(last.location).with_name(label_name).unlink(missing_ok=True)


def _render_location(directory: str, config: DeliveryConfig, delivery: Delivery) -> str:
    return f"{directory}/{config.file_name.replace('{date}', f'{delivery.created_at:%Y%m%d}')}"
