from workbook.cli.main import main

main()
