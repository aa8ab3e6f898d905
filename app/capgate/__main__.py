from capgate.cli.main import main

main()
