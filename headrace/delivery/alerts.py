"""Queues an alert for new refusals and for builds that start to fail."""

from headrace.build.store import BuildStatus, BuildStore
from headrace.delivery.store import ALERT_NAME, Delivery, DeliveryStatus, DeliveryStore
from headrace.delivery.templates import render_alert
from loaders.config.environment import get_variable
from loaders.digest import compute_digest
from loaders.state.ledger import Ledger

ALERT_RECIPIENTS_VARIABLE = "HEADRACE_ALERT_TO"


def queue_alerts(
    pipelines: list[str], ledger: Ledger, builds: BuildStore, store: DeliveryStore
) -> None:
    """Each refusal is alerted once, and so is each series of failed builds."""
    if not get_variable(ALERT_RECIPIENTS_VARIABLE):
        return
    for pipeline in pipelines:
        causes = {
            compute_digest(load.label, load.loaded_at): f"refused {load.label}: {load.message}"
            for load in ledger.open_refusals
            if load.pipeline == pipeline and not load.is_sample
        }
        failures = [b for b in builds.get_recent(pipeline) if b.status is BuildStatus.FAILED]
        if failures and not ledger.get_pipeline_summary(pipeline).has_samples:
            causes[failures[0].build_id] = f"the build failed: {failures[-1].message}"
        alerted = store.fetch_alerted_causes(list(causes)) if causes else set()
        alerts = [
            Delivery(
                name=ALERT_NAME, pipeline=pipeline, status=DeliveryStatus.DELIVERED, checksum=key
            )
            for key in causes
            if key not in alerted
        ]
        if alerts:
            # One email covers them all.
            alerts[0].status = DeliveryStatus.EMAILING
            alerts[0].email_text = render_alert(pipeline, [causes[a.checksum] for a in alerts])
            store.save_deliveries(*alerts)
