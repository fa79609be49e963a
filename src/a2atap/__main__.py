from a2atap.cli import main

main()
