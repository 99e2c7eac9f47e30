select message
from geoab.current_diagnostics
where (pipeline, market, code) = ('readout', :market, 'readout_failed')
    and starts_with(message, :prefix)
