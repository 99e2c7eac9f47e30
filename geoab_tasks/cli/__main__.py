from geoab_tasks.cli import main

main()
