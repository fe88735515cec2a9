from compatkit.cli.main import main

main()
