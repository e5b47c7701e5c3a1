"""Django's own settings."""

from pathlib import Path

from toolsnode_site.settings import environment
from toolsnode_site.settings.engine import TOOLSNODE_MAX_VALUE_BYTES
from toolsnode_site.settings.mode import TOOLSNODE_CLUSTER

_package = Path(__file__).resolve().parent.parent
# A wheel carries these folders inside the package; a checkout has them beside it.
_assets = _package / "assets" if (_package / "assets").is_dir() else _package.parent


DEBUG = environment.switch("TOOLSNODE_DEBUG")
_hosts = environment.text_list("TOOLSNODE_ALLOWED_HOSTS")
ALLOWED_HOSTS = _hosts or ["localhost", "127.0.0.1", "[::1]"]

INSTALLED_APPS = [
    "toolsnode_site",
    "review",
    "engine",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "ninja",
    *(["django_rq"] if TOOLSNODE_CLUSTER else []),
]

# Pages only: the API and static files are answered before these (toolsnode_site.asgi).
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "toolsnode_site.web.csp.ContentSecurityPolicy",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "toolsnode_site.web.timezone.BrowserTimezone",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

ROOT_URLCONF = "toolsnode_site.web.urls"
ASGI_APPLICATION = "toolsnode_site.asgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.template.context_processors.i18n",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    },
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]

AUTH_USER_MODEL = "toolsnode_site.User"
AUTHENTICATION_BACKENDS = ["toolsnode_site.backends.RoleBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "login"

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "Simplified Chinese")]
FORMAT_MODULE_PATH = "toolsnode_site.locale"
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
LANGUAGE_COOKIE_SAMESITE = "Lax"
LOCALE_PATHS = [_package / "locale"]
TIME_ZONE = "UTC"

# One byte of a value can take six in a request: \u0041.
TOOLSNODE_MAX_BODY_BYTES = environment.integer(
    "TOOLSNODE_MAX_BODY_BYTES", default=max(64 * 1024 * 1024, 8 * TOOLSNODE_MAX_VALUE_BYTES)
)
DATA_UPLOAD_MAX_MEMORY_SIZE = TOOLSNODE_MAX_BODY_BYTES
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000

TOOLSNODE_HTTPS = environment.switch("TOOLSNODE_HTTPS")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = LANGUAGE_COOKIE_SECURE = SECURE_SSL_REDIRECT = TOOLSNODE_HTTPS
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = TOOLSNODE_HTTPS
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if TOOLSNODE_HTTPS else 0
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if TOOLSNODE_HTTPS else None
SECURE_REDIRECT_EXEMPT = [r"^healthz$", r"^readyz$"]
