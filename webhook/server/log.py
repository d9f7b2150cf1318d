from webhook.runtime.log import LibraryLog as LibraryLog
from webhook.runtime.log import Log as Log
