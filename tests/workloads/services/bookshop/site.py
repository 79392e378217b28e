import gc
import os
import time

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.template import Context, Engine
from django.urls import path
from stopwatch import Timed

from . import work

settings.configure(ROOT_URLCONF=__name__, SECRET_KEY="test", ALLOWED_HOSTS=["*"], USE_I18N=False)
application = get_wsgi_application()
PRICES = Engine().from_string("{% for price in prices %}{{ price|floatformat:2 }}{% endfor %}")


def price_list(request):
    with Timed("price_list"):
        end = time.thread_time() + 0.15
        while time.thread_time() < end:
            PRICES.render(Context({"prices": range(50)}))
    return HttpResponse("ok")


def stock(request):
    work.check_stock("repaired" in request.GET)
    return HttpResponse("ok")


urlpatterns = [
    path("pid", lambda request: HttpResponse(os.getpid())),
    path("prices", price_list),
    path("stock", stock),
]


# One full collection of all that was imported can be a finding in a short trace.
gc.freeze()
