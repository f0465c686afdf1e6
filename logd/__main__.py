from logd.cli import main

main()
