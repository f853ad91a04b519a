from fleet_memory.main import main

main()
