"""Creates the website-clicks topic and a subscription, and publishes synthetic clicks to it.

Usage: python samples/clicks/publish.py PROJECT [COUNT]
"""

import json
import random
import sys
import time
from contextlib import suppress

from google.api_core.exceptions import AlreadyExists
from google.cloud import pubsub_v1

TOPIC, SUBSCRIPTION = "website-clicks", "website-clicks-headrace"


def publish_clicks(project: str, click_count: int) -> None:
    publisher, subscriber = pubsub_v1.PublisherClient(), pubsub_v1.SubscriberClient()
    topic = publisher.topic_path(project, TOPIC)
    with suppress(AlreadyExists):
        publisher.create_topic(name=topic)
    with suppress(AlreadyExists):
        name = subscriber.subscription_path(project, SUBSCRIPTION)
        subscriber.create_subscription(name=name, topic=topic, ack_deadline_seconds=60)
    clicks = (
        {
            "user_id": random.randint(1, 20),
            "page_url": f"/product/{random.randint(1, 9)}",
            "timestamp": int(time.time()) - random.randrange(7200),
            "device": random.choice(["mobile", "desktop", "tablet"]),
        }
        for _ in range(click_count)
    )
    for future in [publisher.publish(topic, json.dumps(click).encode()) for click in clicks]:
        future.result()
    print(f"Sent {click_count} clicks. Load them with:")
    print(f"headrace load clicks.events pubsub://{project}/{SUBSCRIPTION}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    publish_clicks(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 200)
