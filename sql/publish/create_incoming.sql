create temporary table incoming (like geoab.{{ table }} including defaults)
