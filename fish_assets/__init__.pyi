from .api.gear import classify as classify
from .api.reading import read as read
from .api.running import run as run
from .api.vessel import vessel_page as vessel_page
from .api.weight import weigh as weigh
from .errors import UserError as UserError
from .store import store_for as store_for
