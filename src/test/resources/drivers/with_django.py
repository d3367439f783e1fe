"""Django's iterator() holds a cursor across transactions, while other clients keep the pool busy."""
import os
import threading

import django
from django.conf import settings

settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}})
django.setup()
from django.db import connection, models  # noqa: E402


class Row(models.Model):
    id = models.IntegerField(primary_key=True)

    class Meta:
        app_label = "django"


def neighbour():
    while not done.is_set():
        connection.cursor().execute("select pg_sleep(0.002)")


with connection.schema_editor() as schema:
    schema.create_model(Row)
Row.objects.bulk_create(Row(n) for n in range(1000))
done = threading.Event()
neighbours = [threading.Thread(target=neighbour, daemon=True) for _ in range(11)]
for thread in neighbours:
    thread.start()
assert sum(row.id for row in Row.objects.iterator(chunk_size=10)) == 499500
done.set()
for thread in neighbours:
    thread.join()
print(len(neighbours) + 1, "clients agree")
