"""Web services on real frameworks. Their progress is reported as in programs.py.

`services.py FD` serves FastAPI on that listening socket; gunicorn calls django_application().
"""

import socket
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import programs
else:
    import programs

PAGE = "<ul>{% for id, name in rows %}<li id={{ id }}>{{ name|title }}</li>{% endfor %}</ul>"
QUERY = """WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 20)
    SELECT id, 'row ' || id FROM ids"""
urlpatterns: list[object] = []


def serve_fastapi(listener: socket.socket) -> None:
    import fastapi
    import uvicorn

    def rows(count: int = 20) -> list[dict[str, Any]]:
        """Not a coroutine, so FastAPI runs it in its pool of threads."""
        programs.operations += 1
        return [{"id": row, "name": f"row {row}"} for row in range(count)]

    app = fastapi.FastAPI()
    app.add_api_route("/", rows)
    programs.start(programs.report_progress)
    uvicorn.Server(uvicorn.Config(app, loop="uvloop", log_level="warning")).run([listener])


def django_application() -> object:
    from django import db, http, template, urls
    from django.conf import settings
    from django.core.wsgi import get_wsgi_application

    settings.configure(
        ALLOWED_HOSTS=["127.0.0.1"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        MIDDLEWARE=["django.middleware.common.CommonMiddleware"],
        ROOT_URLCONF=__name__,
    )
    application = get_wsgi_application()
    page = template.Engine().from_string(PAGE)

    def view(request: object) -> object:
        with db.connection.cursor() as cursor:
            rows = cursor.execute(QUERY).fetchall()
        programs.operations += 1
        return http.HttpResponse(page.render(template.Context({"rows": rows})))

    urlpatterns.append(urls.path("", view))
    programs.start(programs.report_progress)
    return application


if __name__ == "__main__":
    serve_fastapi(socket.socket(fileno=int(sys.argv[1])))
