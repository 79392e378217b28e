#include "analysis/modules.h"

#include <glib.h>

#define SHORT_PATH_BYTES 36
#define OWN_PATH_BYTES 28

/* The top-level modules with Python source in any of CPython 3.8 to 3.15, less toys and tests. */
static const char standard_names[] =
	" _collections_abc _compression _py_abc _py_warnings _pydatetime _pydecimal _pyio _pylong "
	"_sitebuiltins _strptime _threading_local _weakrefset abc annotationlib argparse ast "
	"asynchat asyncio asyncore base64 bdb bisect bz2 cProfile calendar cgi cmd code codecs "
	"codeop collections colorsys compileall compression concurrent configparser contextlib "
	"contextvars copy copyreg crypt csv ctypes curses dataclasses datetime dbm decimal difflib "
	"dis distutils doctest email encodings enum filecmp fileinput fnmatch fractions ftplib "
	"functools genericpath getopt getpass gettext glob graphlib gzip hashlib heapq hmac html "
	"http imaplib imghdr imp importlib inspect io ipaddress json keyword linecache locale "
	"logging lzma mailbox mimetypes multiprocessing netrc ntpath numbers opcode operator "
	"optparse os pathlib pdb pickle pickletools pkgutil platform plistlib poplib posixpath "
	"pprint profile profiling pstats pty py_compile pydoc queue quopri random re reprlib runpy "
	"sched secrets selectors shelve shlex shutil signal site smtplib socket socketserver "
	"sqlite3 sre_compile sre_parse ssl stat statistics string stringprep struct subprocess "
	"symtable sysconfig tarfile telnetlib tempfile textwrap threading timeit tkinter token "
	"tokenize tomllib trace traceback tracemalloc tty types typing unittest urllib uuid venv "
	"warnings wave weakref webbrowser wsgiref xml xmlrpc zipapp zipfile zipimport zoneinfo ";

/* A package that is missing here only ranks higher on a stack that has no frame of the user's. */
static const char well_known_names[] =
	" Crypto MySQLdb OpenSSL PIL _pytest aiobotocore aiohttp amqp anyio apscheduler asgiref "
	"asyncpg attr attrs azure billiard boto3 botocore bs4 cachetools celery certifi cffi "
	"charset_normalizer cheroot click cloudpickle confluent_kafka corsheaders cryptography cv2 "
	"daphne dask datadog dateutil ddtrace debug_toolbar distributed django django_prometheus "
	"dns "
	"dramatiq elasticapm elasticsearch eventlet falcon fastapi flask fsspec gevent google "
	"graphene graphql greenlet grpc gunicorn h11 h2 httpcore httptools httpx hypercorn idna "
	"itsdangerous jax jinja2 joblib jsonschema jwt kafka kombu kubernetes loguru lxml "
	"markupsafe marshmallow matplotlib msgpack newrelic numba numpy opentelemetry orjson "
	"outcome "
	"pandas paramiko peewee pika pluggy polars prometheus_client psutil psycopg psycopg2 "
	"psycopg_pool pyarrow pydantic pydantic_core pymongo pymysql pytest pytz ray redis "
	"requests "
	"rest_framework rich rq s3transfer sanic scipy sentry_sdk simplejson six sklearn "
	"sqlalchemy "
	"starlette structlog tenacity tensorflow toolz torch tornado tqdm transformers trio "
	"twisted "
	"typer typing_extensions urllib3 uvicorn uvloop vine waitress websockets werkzeug "
	"whitenoise wrapt xgboost yaml zmq ";

static const char *after(const char *text, const char *marker)
{
	const char *found = g_strrstr(text, marker);

	return found ? found + strlen(marker) : nullptr;
}

const char *modules_package_path(const char *file)
{
	return after(file, "/site-packages/") ?: after(file, "/dist-packages/");
}

const char *modules_standard_path(const char *file)
{
	const char *version = after(file, "/lib/python3") ?: after(file, "/lib64/python3");
	const char *slash = version ? strchr(version, '/') : nullptr;

	if (g_str_has_prefix(file, "<frozen "))
		return modules_is_standard(file + strlen("<frozen ")) ? file : nullptr;
	if (slash && !modules_package_path(file) && (*version == '.' || g_ascii_isdigit(*version)))
		return slash + 1;
	return nullptr;
}

const char *modules_path(const char *file)
{
	return modules_package_path(file) ?: modules_standard_path(file) ?: file;
}

/* As many last components as fit in `bytes`, but at least `least`. Starts at a slash if it cut. */
static const char *tail_of(const char *path, size_t bytes, int least)
{
	const char *end = path + strlen(path), *tail = nullptr;

	for (const char *at = end; at > path; at--) {
		if (*at != '/')
			continue;
		if (least-- <= 0 && (size_t)(end - at) > bytes)
			return tail;
		tail = at;
	}
	return least > 0 || (size_t)(end - path) <= bytes ? path : tail;
}

char *modules_short_path(const char *file)
{
	const char *path = modules_path(file), *rest = strchr(path, '/'), *tail;
	int package = rest ? (int)(rest - path) : 0;

	if (path == file) {
		tail = tail_of(file, OWN_PATH_BYTES, 2);
		return g_strconcat(tail == file ? "" : "...", tail, nullptr);
	}
	if (!rest || strlen(path) <= SHORT_PATH_BYTES)
		return g_strdup(path);
	tail = tail_of(rest, SHORT_PATH_BYTES - MIN(package + 4, SHORT_PATH_BYTES), 1);
	return tail == rest ? g_strdup(path) : g_strdup_printf("%.*s/...%s", package, path, tail);
}

bool modules_match(const char *file, const char *path)
{
	size_t length = strlen(path);

	for (const char *at = strstr(file, path); length && at; at = strstr(at + 1, path))
		if ((at == file || at[-1] == '/' || *path == '/') &&
		    (!at[length] || path[length - 1] == '/'))
			return true;
	return false;
}

static bool is_listed(const char *names, const char *path)
{
	g_autofree char *word = g_strdup_printf(" %.*s ", (int)strcspn(path, "/.> "), path);

	return strstr(names, word);
}

bool modules_is_standard(const char *path)
{
	return is_listed(standard_names, path);
}

bool modules_is_well_known(const char *path)
{
	return is_listed(well_known_names, path);
}

bool modules_function_is(const char *function, const char *name)
{
	return !strcmp(after(function, ".") ?: function, name);
}
