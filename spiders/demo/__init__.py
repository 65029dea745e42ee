"""The demo's generated shops. Their spiders are in `spiders`, and `server` puts them on loopback."""

from emodels_pipeline.spiders.demo.shops import NEW_SHOP as NEW_SHOP
from emodels_pipeline.spiders.demo.shops import REDESIGNED_SHOP as REDESIGNED_SHOP
from emodels_pipeline.spiders.demo.shops import SHOPS as SHOPS
