update geoab.plans set summary = :summary, html = :html where extraction_id = :extraction_id
