from robosim.cli.app import main

main()
